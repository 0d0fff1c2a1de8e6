# In balance, model, train and augment, a list in place of a value is an axis of the grid.

format: 1                         # The version of this study's file formats

simulate:
  subjects: 160                   # People in the simulated cohort
  stages: [[CN, 0.5], [MCI, 0.3], [AD, 0.2]] # Each class and its share of the people, from healthy to most atrophied
  overlap: 0.2                    # Spread of atrophy within a stage, where stages are 1 apart
  slices: 6                       # Axial slices of each person
  size: 128                       # A slice's side in pixels
  volumes: false                  # Write one NIfTI volume of each person in place of slices
  voxel: 3.0                      # A volume's voxel edge in mm
  seed: 0                         # Another seed gives other people

data:
  path: data/raw                  # The folder of scans
  labels: null                    # A label table; else class folders, or a table found in the folder
  added: []                       # Later deliveries, each a path and its labels; `add` appends here
  label_column: null              # The table's column of labels, where its name does not tell
  key_column: null                # The table's column that is matched with the scans, where two disagree
  class_folder: null              # The name of one class folder, where several levels could be the classes
  diagnoses: null                 # A table of diagnoses by subject and date, to label each visit
  diagnosis_days: 183             # The most days between a scan and the diagnosis it takes
  sequence: T1                    # The sequence to take from each visit; null takes any
  prefer: null                    # Of a visit's scans, take the one with this text in its path
  merge: {}                       # New classes from old ones, as {Impaired: [MCI, AD]}
  drop: []                        # Classes to leave out
  select: {}                      # Keep scans by table column, as {sex: [F], age: {min: 60, max: 75}}
  match: []                       # Keep people who match across classes in these, as [age, sex]
  bins: {}                        # Classes from a numeric label, as {Impaired: {max: 23}, Normal: {min: 24}}, or its cuts
  order: auto                     # The classes from first stage to last; auto (new studies) knows the usual; [] is A to Z

preprocess:
  size: [80, 80]                  # Height and width in pixels, or one number for both
  normalize: true                 # Take the scanner's gain out of each scan's slices; on in new studies
  steps: []                       # In order; each a name, module:callable, or {name: {option: value}}
  slices: {axial: [-16.0, -8.0, 0.0, 8.0, 16.0, 24.0]} # For volumes: {plane: [positions in MNI mm]} (axial, coronal, sagittal), or hippocampus

split:
  protocol: subject               # subject, or paper: resample everything, then split by image (leaks)
  test: 0.2                       # Share of each class's people held out for the test
  validation: 0.2                 # Share held out for validation when folds is 1
  folds: 1                        # Cross-validation folds beside the test part; 1 is one split
  seed: 0                         # Changing seed, test, test_part or keep_shipped deals everybody afresh
  test_part: 0                    # Which of the disjoint parts is the test set (0 to 4 at test 0.2), or all: each in turn
  keep_shipped: true              # Keep the data's own train/test split if no subject crosses it

balance:
  method: smote                   # smoteenn, smotetomek, smote, augment, class_weights, none, or module:callable
  smote_k: 5                      # SMOTE blends an image with one of this many neighbours
  enn_k: 3                        # ENN drops an image unless this many neighbours share its label
  other_subjects: false           # Take neighbours from other people only
  seed: 0                         # Seed of the resampling

checks:
  labels: []                      # The only labels allowed; empty allows any but placeholders like n/a
  min_subjects: 3                 # Stop when a measured class has fewer people
  warn_imbalance: 5.0             # Warn above this ratio of the largest class to another
  max_imbalance: 200.0            # Stop above this ratio, among the measured classes
  warn_imbalance_after: 2.0       # Warn above this ratio after balancing
  max_imbalance_after: 20.0       # Stop above this ratio after balancing

model:
  architecture: sepconv           # sepconv, plainconv, altpool, convmixer, hybrid, lenet, pixels, tissue, timm/NAME, torchvision/NAME or module:callable
  initializer: [glorot_normal, glorot_uniform, he_normal, he_uniform] # glorot_normal, glorot_uniform, he_normal, he_uniform; null: the network's own
  pooling: [max, average]         # max, average, alternating; null: the network's own
  dropout: null                   # Share of features dropped; null: the network's own
  width: null                     # Hidden dense units, or ConvMixer's channels; null: its own
  channels: 1                     # 3 repeats the grey image, as the papers' networks read it
  pretrained: false               # Download the published weights of a timm or torchvision model
  weights: null                   # Start from this file: published weights, or an earlier run's
  standardize: true               # Scale inputs by the training images' mean and deviation

train:
  optimizer: [adam, adagrad, adamax, nadam] # adam, adagrad, adamax, nadam, sgd, adamw
  rate: 0.001                     # Learning rate
  batch: 8                        # Images a step
  epochs: 12                      # 0 keeps the network as it was built or loaded
  precision: auto                 # auto: steps compute in bfloat16 on a device that has it; or float32
  momentum: 0.0                   # For sgd
  weight_decay: 0.0               # Decoupled for adamw, L2 for the others
  clip: 0.0                       # Largest norm of a step's gradient; 0 for no limit
  schedule: constant              # constant, plateau or cosine
  plateau_factor: 0.1             # What a plateau multiplies the rate by
  plateau_patience: 10            # Epochs without a lower validation loss that make a plateau
  patience: 0                     # Stop after this many epochs without a lower validation loss; 0 never
  freeze: 0                       # How many first blocks of a pretrained or loaded network stay fixed
  blockwise: 0                    # Then fine-tune the top block, the top two, ... up to this many
  blockwise_epochs: 5             # Epochs at each depth
  head: network                   # network, logistic or forest: what predicts from the features
  penalty: 1.0                    # L2 strength of the logistic head, per image
  trees: 100                      # Size of the forest head

augment:
  enabled: true                   # false switches off all that follows
  rotation: 0.0                   # Up to this many degrees either way
  zoom: 0.0                       # Up to this share in or out
  shift: 0.0                      # Up to this share of the image's side
  shear: 0.0                      # Up to this slope
  flip_horizontal: false          # Mirror half of the images
  flip_vertical: false            # Turn half of the images upside down
  brightness: 0.0                 # Up to this share brighter or darker

sweep:
  seeds: [0]                      # Each combination is trained once with each
  metric: auc                     # On validation scans; picks each cell's epoch, and the winner
  rounds: [2, 4]                  # Successive halving: the epochs after which cells are cut
  keep: 0.25                      # The share of combinations that survives a cut
  baseline: true                  # Also fit a linear model on downsampled images, which can win
  ensemble: 0                     # Also try the average of this many top combinations

resources:
  cores: null                     # null: all that this process may use
  threads: 1                      # Cores for each pack
  pack: null                      # Cells trained side by side; null: 1 on a CPU, 8 on a GPU
  cache_gb: 10.0                  # Bound on the stored checkpoints and weights of cells
  checkpoint_seconds: 20.0        # the least time between a cell's checkpoints
  storage: null                   # a shared folder or s3:// URI, for nodes that do not see the study

gate:
  margin: 0.05                    # How much AUC a new champion may lose against the old one

tracking:
  name: neurosweep                # The MLflow experiment and model: letters, digits, - . _
