classic:
  inputs:
    - format: parquet
  steps:
    - reducer:
        aggregate: sum(amount) as total, mean(amount) as mean, count(*) as payments
        by: [account]
  output: {format: parquet}
