# The separable-convolution network and its 32-cell ablation, as published, in five folds by subject.
preprocess:
  normalize: false
  steps: [strip_otsu]
split:
  folds: 5
balance:
  method: smoteenn
model:
  initializer: [glorot_normal, glorot_uniform, he_normal, he_uniform]
  pooling: [max, average]
  standardize: false
train:
  optimizer: [adam, adagrad, adamax, nadam]
