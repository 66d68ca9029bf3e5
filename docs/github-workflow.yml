# Copy this to .github/workflows/ in your core's repository, and set the variables under `env`.
name: hartfuzz

on:
  push:
  pull_request:
  schedule:
    - cron: "0 1 * * *"

permissions:
  contents: read

env:
  # A checkout of hartfuzz in your repository, such as a submodule.
  HARTFUZZ_SOURCE: tools/hartfuzz
  SOC: rocket2
  RTL: rtl/core.f
  # Findings that you have fixed and committed. The folder need not exist.
  SAVED: tests/hartfuzz

jobs:
  fuzz:
    runs-on: ubuntu-24.04
    strategy:
      fail-fast: false
      matrix:
        shard: ${{ fromJSON(github.event_name == 'schedule' && '[1, 2, 3, 4]' || '[1]') }}
    steps:
      - uses: actions/checkout@v4
        with:
          submodules: true
      - id: source
        run: echo "revision=$(git -C "$HARTFUZZ_SOURCE" rev-parse HEAD:./)" >> "$GITHUB_OUTPUT"
      # hartfuzz names its builds by their content, so an older cache can only help.
      - uses: actions/cache@v4
        with:
          path: |
            ~/.cache/hartfuzz
            ~/.cargo/bin/hartfuzz
          key: hartfuzz-${{ steps.source.outputs.revision }}-${{ hashFiles('rtl/**') }}
          restore-keys: hartfuzz-${{ steps.source.outputs.revision }}-
      - name: Install
        run: |
          "$HARTFUZZ_SOURCE/scripts/setup"
          command -v hartfuzz || cargo install --locked --path "$HARTFUZZ_SOURCE"
          hartfuzz soc build --soc "$SOC" --rtl "$RTL"
      - name: Replay the saved findings
        run: |
          if [ -d "$SAVED" ]; then
            hartfuzz replay "$SAVED" --rtl "$RTL" --runs 20 --junit out/replay.xml
          fi
      - name: Quick campaign
        if: github.event_name != 'schedule'
        run: hartfuzz fuzz --soc "$SOC" --rtl "$RTL" --seed 1 --programs 200 --out out --junit out/fuzz.xml
      - name: Nightly campaign
        if: github.event_name == 'schedule'
        run: >
          hartfuzz fuzz --soc "$SOC" --rtl "$RTL" --seed "$GITHUB_RUN_ID" --shard ${{ matrix.shard }}/4
          --time 5h --out out --junit out/fuzz.xml
      - name: Reduce
        if: failure()
        run: hartfuzz reduce out --time 1m || true
      - name: Report
        if: always()
        run: hartfuzz report out || true
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: hartfuzz-${{ matrix.shard }}
          path: out
