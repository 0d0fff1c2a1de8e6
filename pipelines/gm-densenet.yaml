# Grey-matter slices of T1 volumes, and DenseNet-169 from ImageNet with its last two dense blocks retrained.
preprocess:
  normalize: false
  steps: [diffuse, strip_histogram, correct_bias, register, grey_matter, smooth]
  slices: {axial: [-16, 0, 16], coronal: [-32, -20, -8], sagittal: [-28, 28]}
balance:
  method: none
model:
  architecture: timm/densenet169.tv_in1k
  pretrained: true
  dropout: 0.4
  standardize: false
train:
  batch: 128
  freeze: 5
augment:
  rotation: 30
  zoom: 0.2
  flip_horizontal: true
  flip_vertical: true
