# The hybrid network beside its two parents and well-known ones, with parameters, FLOPs and time.
base: hybrid
model:
  architecture:
    - hybrid
    - lenet
    - torchvision/alexnet
    - torchvision/vgg16
    - torchvision/vgg19
    - torchvision/googlenet
    - timm/inception_v3
    - timm/resnet50
    - timm/mobilenetv1_100
    - timm/efficientnet_b0
    - timm/legacy_xception
    - timm/densenet121
