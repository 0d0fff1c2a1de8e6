# Learning rate × batch size for the separable network.
base: sepconv-pick
train:
  rate: [0.01, 0.001, 0.00001]
  batch: [8, 16]
