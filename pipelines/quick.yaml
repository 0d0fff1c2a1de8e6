# The 32 cells of sepconv in minutes: small images, one split, successive halving.
preprocess:
  size: 80
model:
  initializer: [glorot_normal, glorot_uniform, he_normal, he_uniform]
  pooling: [max, average]
train:
  optimizer: [adam, adagrad, adamax, nadam]
  epochs: 12
sweep:
  rounds: [2, 4]
