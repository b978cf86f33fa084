site_name: optuna_reshuffle
nav:
  - Guide: guide.md
  - Coming from another search class: migration.md
  - Ready-made spaces: spaces.md
  - Why reshuffle: motivation.md
  - Choosing a scheme: schemes.md
  - Samplers: samplers.md
  - The ensemble: ensemble.md
  - Selection and pruning: selection.md
  - Constraints and several objectives: objectives.md
  - Scaling: scaling.md
  - Dashboard and plots: dashboard.md
  - Theory: theory.md
  - Stored format: format.md
  - Benchmarks: benchmarks.md
  - Architecture and contributing: contributing.md
  - API reference: api.md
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
