site_name: optuna_reshuffle
nav:
  - Start:
      - Why reshuffle: motivation.md
      - Guide: guide.md
      - From a raw table: tables.md
      - How a table is read: columns.md
      - Your own training loop: own-loop.md
      - Migration: migration.md
  - Results:
      - The ensemble: ensemble.md
      - Using and shipping it: shipping.md
      - One winner: selection.md
      - Report and dashboard: dashboard.md
  - Searching:
      - Time budgets: time-budget.md
      - Ready-made spaces: spaces.md
      - Data, spaces and scorers: inputs.md
      - Early stopping: early-stopping.md
      - New customers and later dates: leaks.md
      - Choosing a scheme: schemes.md
      - Pruning: pruning.md
      - Samplers: samplers.md
      - Constraints and objectives: objectives.md
      - Scaling: scaling.md
  - Reference:
      - Troubleshooting: troubleshooting.md
      - API: api.md
      - Stored format: format.md
      - Theory: theory.md
      - Architecture and contributing: contributing.md
  - Benchmarks:
      - Overview: benchmarks.md
      - Raw tables: benchmarks/raw.md
      - Serving: benchmarks/serving.md
      - Equal fits: benchmarks/tuning.md
      - Equal time: benchmarks/timed.md
      - The ensemble's answers: benchmarks/shipping.md
      - Honest scores: benchmarks/honesty.md
      - Samplers: benchmarks/samplers.md
      - Fronts and constraints: benchmarks/fronts.md
      - Pruners: benchmarks/pruning.md
      - The paper's protocol: benchmarks/paper.md
      - Parallel searches: benchmarks/scaling.md
not_in_nav: /index.md
theme:
  name: readthedocs
  highlightjs: false
validation:
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            show_root_heading: true
            show_source: false
            merge_init_into_class: true
            filters: ["!^_"]
