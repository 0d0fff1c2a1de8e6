"""What an engineer would write with the same libraries, for the other benchmarks to time beside neurosweep."""

import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

INITIALIZERS = {
    "glorot_normal": nn.init.xavier_normal_,
    "glorot_uniform": nn.init.xavier_uniform_,
    "he_normal": nn.init.kaiming_normal_,
    "he_uniform": nn.init.kaiming_uniform_,
}
OPTIMIZERS = {
    "adam": torch.optim.Adam,
    "adagrad": lambda parameters, lr: torch.optim.Adagrad(parameters, lr, initial_accumulator_value=0.1),
    "adamax": torch.optim.Adamax,
    "nadam": torch.optim.NAdam,
}
POOLINGS = {"max": nn.MaxPool2d, "average": nn.AvgPool2d}


def sepconv(size, classes, initializer, pooling):
    def separable(inputs, outputs):
        return nn.Sequential(nn.Conv2d(inputs, inputs, 5, groups=inputs, bias=False), nn.Conv2d(inputs, outputs, 1))

    layers = []
    for convolution in nn.Conv2d(1, 16, 5), nn.Conv2d(16, 32, 5), separable(32, 64), separable(64, 128):
        layers += [convolution, nn.ReLU(), POOLINGS[pooling](2)]
        size = (size - 4) // 2
    head = [nn.Dropout(0.5), nn.Flatten(), nn.Linear(128 * size * size, 256), nn.ReLU(), nn.Linear(256, classes)]
    network = nn.Sequential(*layers, *head)
    for name, parameter in network.named_parameters():
        (nn.init.zeros_ if name.endswith("bias") else INITIALIZERS[initializer])(parameter)
    return network


def loader(images, labels, batch, shuffle):
    """`images` are float32 (N, 1, H, W), already in memory."""
    data = TensorDataset(torch.as_tensor(images), torch.as_tensor(labels))
    return DataLoader(data, batch, shuffle=shuffle, pin_memory=torch.cuda.is_available())


def train_epoch(network, optimizer, batches, device):
    network.train()
    total = 0.0
    for images, labels in batches:
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(network(images.to(device)), labels.to(device))
        loss.backward()
        optimizer.step()
        total += loss.item() * len(labels)
    return total / len(batches.dataset)


@torch.no_grad()
def predict(network, batches, device):
    network.eval()
    return torch.cat([network(images.to(device)).log_softmax(1).cpu() for images, _ in batches]).numpy()
