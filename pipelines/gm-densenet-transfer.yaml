# The ablation of gm-densenet: pretrained or not, augmented or not.
base: gm-densenet
model:
  pretrained: [true, false]
augment:
  enabled: [true, false]
