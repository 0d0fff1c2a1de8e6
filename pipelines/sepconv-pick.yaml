# The one cell of the sepconv grid that its paper picks.
base: sepconv
model:
  initializer: glorot_normal
  pooling: average
train:
  optimizer: adam
