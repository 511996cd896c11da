# The menu is in docs/.nav.yml. The site loads nothing from the network, so it has no web fonts
# and no repo_url, which the theme would query.
site_name: Loadflock
site_description: Household electricity segmentation, and swarm-searched fuzzy c-means
use_directory_urls: false  # so that links also work when the pages are opened as files

theme:
  name: material
  font: false
  icon:
    logo: material/home-lightning-bolt
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight, toc.follow]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
      primary: blue grey
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
      primary: blue grey

hooks: [tools/docs_hooks.py]
watch: [src/loadflock]

plugins:
  - search:
      # Chinese has no spaces, so each of its characters counts as a word.
      separator: '[\s\-,.:;()`"、，。；：（）]+|(?=[\u4e00-\u9fff])'
  - awesome-nav
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_section_style: list
            docstring_options: {warn_missing_types: false}
            filters: ["!^_"]
            heading_level: 3
            inherited_members: true
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
            show_symbol_type_heading: true

markdown_extensions:
  - tables
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}  # as on GitHub

validation:
  absolute_links: warn
  anchors: warn
  unrecognized_links: warn
