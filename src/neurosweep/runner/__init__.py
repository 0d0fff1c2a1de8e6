"""Running the stages through DVC: `dvc.yaml`, locks and child processes. Only this package imports DVC."""
