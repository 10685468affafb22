output: kept
jobs:
  - {name: points, task: table, inputs: [points.csv], k: 2, seed: 1}
