# The separable network beside well-known ones, with parameters, FLOPs and time.
base: sepconv-pick
split:
  folds: 1
model:
  architecture:
    - sepconv
    - plainconv
    - torchvision/vgg19
    - timm/densenet201
    - timm/tf_efficientnetv2_s
    - timm/mobilenetv1_100
    - timm/resnet152
    - timm/inception_v3
    - timm/legacy_xception
  initializer: null
