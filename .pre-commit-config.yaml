# The hook calls the same target as CI, so both use the same tools.
repos:
  - repo: local
    hooks:
      - id: lint
        name: make lint
        entry: make lint
        language: system
        types_or: [python, markdown, toml]
        pass_filenames: false
