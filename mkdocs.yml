site_name: raoloss
use_directory_urls: false  # so that the built site also opens from a folder, though search needs a server
theme:
  font: false
  features: [content.code.copy, navigation.sections]
extra_css: [manual.css]
markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_section_style: list  # a table of arguments is unreadable on a narrow screen
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_root_heading: true
            show_source: false
            filters: ["!^_", "!^(extra_repr|get_extra_state|with_fitted)$"]
nav:
  - Home: index.md
  - Fix labels:
      - Tutorial: tutorial.md
      - Review in the browser: browser-review.md
      - Review from Python: review.md
      - Slices and other faults: slices.md
      - Several annotators: annotators.md
      - Numbers: numbers.md
      - Tags, tokens and pixels: label-shapes.md
  - Train a model:
      - The classifier: classifier.md
      - Evaluate a model: evaluate.md
      - Text and image encoders: pretrained.md
      - Large data: large-data.md
  - Train your own network:
      - Your own training loop: own-loop.md
      - Losses: losses.md
      - Compare losses: compare.md
      - Other libraries: integrations.md
  - The two papers:
      - The Fisher–Rao loss: fisher-rao-paper.md
      - Geometry and guarantees: geometry.md
      - Curved label spaces: curved-label-spaces.md
      - Their paper: curvature-paper.md
  - Reference:
      - Classifier, audit and review: reference/classifier.md
      - Losses: reference/losses.md
      - Label spaces: reference/label-spaces.md
      - Geometry and experiments: reference/experiments.md
      - Other libraries: reference/integrations.md
  - Files:
      - Tables and exports: tables.md
      - The review sheet: review-sheet.md
      - The model file: model-file.md
  - The project:
      - Results: results.md
      - How it works: method.md
      - Architecture: architecture.md
