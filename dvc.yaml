stages:
  simulate:
    cmd: neurosweep stage simulate --revision 1
    params:
    - simulate
    outs:
    - data/raw
  ingest:
    cmd: neurosweep stage ingest --revision 3
    deps:
    - data/raw
    params:
    - data
    outs:
    - data/manifest.csv
    - data/files.csv
    - reports/cohort.json
  preprocess:
    cmd: neurosweep stage preprocess --revision 1
    deps:
    - data/files.csv
    params:
    - preprocess
    outs:
    - data/images.npy
    - data/slices.csv
  split:
    cmd: neurosweep stage split --revision 2
    deps:
    - data/manifest.csv
    params:
    - split
    outs:
    - data/splits.csv
    - reports/split.json
    - data/ledger.csv:
        persist: true
        cache: false
  balance:
    cmd: neurosweep stage balance --revision 1
    deps:
    - data/manifest.csv
    - data/slices.csv
    - data/splits.csv
    - reports/cohort.json
    - data/images.npy
    params:
    - balance
    - split
    outs:
    - data/plans.parquet
    - reports/balance.json
  validate:
    cmd: neurosweep stage validate --revision 2
    deps:
    - data/manifest.csv
    - data/slices.csv
    - data/splits.csv
    - reports/split.json
    - data/plans.parquet
    params:
    - checks
    outs:
    - reports/checks.json
  sweep:
    cmd: neurosweep stage sweep --revision 1
    deps:
    - data/manifest.csv
    - data/slices.csv
    - data/splits.csv
    - reports/cohort.json
    - data/images.npy
    - data/plans.parquet
    - reports/checks.json
    params:
    - model
    - train
    - augment
    - balance
    - sweep
    - preprocess
    outs:
    - reports/sweep.json
    - models/winner
  evaluate:
    cmd: neurosweep stage evaluate --revision 2
    deps:
    - data/manifest.csv
    - data/slices.csv
    - data/splits.csv
    - data/images.npy
    - data/plans.parquet
    - reports/cohort.json
    - reports/split.json
    - reports/balance.json
    - reports/checks.json
    - reports/sweep.json
    - models/winner
    outs:
    - models/bundle
    - reports/evaluation.json
    - reports/predictions.csv
    - reports/index.html
    - reports/figures
    metrics:
    - reports/metrics.json
  register:
    cmd: neurosweep stage register --revision 1
    deps:
    - models/bundle
    - reports/metrics.json
    params:
    - tracking
    outs:
    - reports/registered.json
