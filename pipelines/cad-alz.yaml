# ConvMixer features, fine-tuned block by block, and a random forest, in ten folds by subject.
preprocess:
  normalize: false
  size: 256
  steps: [stretch, median]
split:
  folds: 10
balance:
  method: augment
model:
  architecture: convmixer
  standardize: false
train:
  batch: 32
  epochs: 20
  blockwise: 8
  blockwise_epochs: 2
  head: forest
augment:
  rotation: 6.9
  zoom: 0.1
  shift: 0.1
  shear: 0.1
  flip_horizontal: true
