name: Test

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "17 4 * * 1" # New releases of dependencies arrive without any change here.
  workflow_call:

permissions:
  contents: read

env:
  CI: "" # With it set, tests fail rather than skip when the public data files are missing.

jobs:
  readme:
    name: The README's commands
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # The last release is built from the history.
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: make demo
      - run: make lint
      - run: make test
      - run: make test-installing

  versions:
    name: Python ${{ matrix.python }}, ${{ matrix.resolution }}
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.14"]
        resolution: [lowest-direct, highest]
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - run: make test-versions PYTHONS=${{ matrix.python }} RESOLUTIONS=${{ matrix.resolution }}

  kind:
    name: The chart and a word count on kind
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - uses: helm/kind-action@v1
        with:
          cluster_name: kind
      - name: Build the image and install the chart
        run: |
          image=podreduce:$(make --silent print-version)
          docker build -t "$image" .
          kind load docker-image "$image"
          helm install podreduce charts/podreduce --namespace podreduce --create-namespace --wait
      - name: Count words
        run: |
          kubectl apply -f examples/no-hdfs/job.yaml
          kubectl wait --for=condition=Complete mapreducejob/licences --timeout=2m
          kubectl apply -f examples/no-hdfs/show.yaml
          kubectl wait --for=condition=Complete job/show
          kubectl logs job/show | grep '^License\s'
      - if: failure()
        run: kubectl describe mapreducejobs,pods --all-namespaces
