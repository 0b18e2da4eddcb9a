site_name: sparsemble
theme: readthedocs
use_directory_urls: false
validation:
  anchors: warn
markdown_extensions:
  - mkdocs-click
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_options: { warnings: false }
            docstring_section_style: list
            inherited_members: true
            show_root_heading: true
            show_source: false
            show_bases: false
            heading_level: 3
nav:
  - index.md
  - tutorial.md
  - Guides: [panels.md, survival.md, spectra.md, missing-values.md, choosing-a-method.md, from-r.md]
  - Data: [input-files.md, dirty-data.md, outcomes.md, transformations.md]
  - Methods: [mathematics.md, blend.md, ensembles.md, selection.md, validation.md]
  - Reference: [commands.md, api.md, reports.md, tripod.md, model-file.md]
  - Measurements: [accuracy.md, performance.md, reproduction.md]
  - Contributing: [architecture.md, new-family.md]
