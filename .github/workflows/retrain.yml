# Without secrets, as on a fork's pull request, this retrains the demo. It uploads no artifact: they would hold faces.
name: Retrain

on:
  push:
    branches: [main]
    paths: [data.dvc, params.yaml, dvc.yaml, requirements.lock, "src/**", "methods/**", "review/**"]
  pull_request:
    paths: [data.dvc, params.yaml, dvc.yaml, requirements.lock, "src/**", "methods/**", "review/**"]
  schedule:
    - cron: "17 3 * * 1"
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: retrain-${{ github.ref }}

jobs:
  retrain:
    runs-on: ubuntu-latest
    timeout-minutes: 180
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version-file: .python-version
          cache: pip
          cache-dependency-path: requirements.lock
      - run: make install
      - name: Pull, reproduce and compare; on main, promote and push
        env:
          AWS_ACCESS_KEY_ID: ${{ secrets.AWS_ACCESS_KEY_ID }}
          AWS_SECRET_ACCESS_KEY: ${{ secrets.AWS_SECRET_ACCESS_KEY }}
          AWS_ENDPOINT_URL: ${{ secrets.AWS_ENDPOINT_URL }}
          AWS_DEFAULT_REGION: ${{ secrets.AWS_DEFAULT_REGION || 'us-east-1' }}
          MLFLOW_TRACKING_URI: ${{ secrets.MLFLOW_TRACKING_URI }}
          MLFLOW_TRACKING_USERNAME: ${{ secrets.MLFLOW_TRACKING_USERNAME }}
          MLFLOW_TRACKING_PASSWORD: ${{ secrets.MLFLOW_TRACKING_PASSWORD }}
          DATA: ${{ secrets.AWS_ACCESS_KEY_ID == '' && '--demo' || '--no-demo' }}
        run: .venv/bin/faceguise retrain "$DATA" --summary "$GITHUB_STEP_SUMMARY"
