# Named pages come in this order. Any other page of a folder joins it at the "*".
nav:
  - Home: index.md
  - Start:
      - start/installing.md
      - Tutorial: start/tutorial.md
      - 中文教程: start/tutorial.zh.md
      - start/*
  - Guides:
      - guides/data-quality.md
      - guides/segments.md
      - guides/store.md
      - guides/monthly.md
      - guides/one-customer.md
      - guides/tariffs.md
      - guides/tariff-design.md
      - guides/demand-response.md
      - guides/evaluation.md
      - guides/forecasting.md
      - guides/transformers.md
      - guides/*
  - Clustering library:
      - guides/estimators.md
      - guides/swarm.md
      - guides/variants.md
  - reference
  - background
  - benchmarks
  - glob: "*"
    ignore_no_matches: true
