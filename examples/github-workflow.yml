# Copy this to .github/workflows/, and latency-gate.sh to your repository. The runner needs
# tokenpace on its PATH, and must reach both deployments.
name: latency
on: pull_request
permissions:
  contents: read
  pull-requests: write
jobs:
  gate:
    runs-on: self-hosted
    steps:
      - uses: actions/checkout@v4
      - run: ./latency-gate.sh "$PRODUCTION" "$PREVIEW" --concurrency 8 --metric ttft.p50,ttft.p95
        env:
          PRODUCTION: ${{ vars.PRODUCTION_URL }}
          PREVIEW: ${{ vars.PREVIEW_URL }}
          TOKENPACE_API_KEY: ${{ secrets.LLM_API_KEY }}
      - if: ${{ !cancelled() }}
        run: gh pr comment "$NUMBER" --body-file latency.md
        env:
          NUMBER: ${{ github.event.number }}
          GH_TOKEN: ${{ github.token }}
