# A small network with alternating max and average pooling, as published.
preprocess:
  normalize: false
  size: [208, 176]
balance:
  method: smoteenn
model:
  architecture: altpool
  initializer: glorot_uniform
  pooling: alternating
  standardize: false
train:
  optimizer: sgd
  rate: 0.05
  clip: 1  # Not in the paper. Without it this rate diverges within ten steps.
  epochs: 40
  schedule: plateau
  plateau_patience: 5
  patience: 10
augment:
  rotation: 5
  flip_horizontal: true
  brightness: 0.1
