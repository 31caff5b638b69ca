- id: tfrepair-check
  name: tfrepair check
  description: Check the whole run of each TensorBoard event file that changed.
  entry: tfrepair check --whole-runs
  language: python
  files: tfevents[^/]*$
  # Undo records and staging folders hold no logs.
  exclude: \.tfrepair
  # One call sees all of the files, so that no run is reported twice.
  require_serial: true
