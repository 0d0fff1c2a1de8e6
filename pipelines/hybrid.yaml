# LeNet and AlexNet side by side, on one slice through the hippocampus, in five folds by subject.
preprocess:
  normalize: false
  size: 256
  steps: [strip_histogram]
  slices: hippocampus
split:
  folds: 5
balance:
  method: none
model:
  architecture: hybrid
  standardize: false
train:
  optimizer: sgd
  rate: 0.01
  batch: 32
  epochs: 40
augment:
  rotation: 15
  flip_horizontal: true
