# Our strongest method for a few hundred people: linear models on tissue maps, averaged over each scan and each other.
preprocess:
  size: [104, 88]
  steps: [strip_otsu]
split:
  test_part: all
  folds: 4
balance:
  method: class_weights
model:
  architecture: tissue
train:
  epochs: 0
  head: logistic
  penalty: [3, 30]
sweep:
  ensemble: 3
