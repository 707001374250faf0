# @package _global_
# An Optuna search, one job a trial: splicenet train -m search=optuna 'search.trial=range(30)' ...
test: false
search:
  trial: 0
  startup_trials: 5  # Trials that are drawn at random and never pruned.
  warmup_steps: 0    # No trial is pruned before this step.
  space:             # Any setting, as {low, high}, {low, high, log: true} or {choices}. null drops one.
    optimizer:
      lr: {low: 0.001, high: 0.03, log: true}
      weight_decay: {low: 0.001, high: 0.2, log: true}
    data:
      site_centred: {low: 0.2, high: 0.8}
