name: Book

on:
  pull_request:
  push:
    branches: [main]
  schedule:
    - cron: "17 5 * * 1" # tries the newest libraries each week, and publishes nothing
  workflow_dispatch:

permissions: {}

concurrency:
  group: book-${{ github.ref }}-${{ github.event_name == 'schedule' }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  build:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    permissions:
      contents: read
      pages: read # to ask for the site's address
    env:
      CHROMIUM: google-chrome # already on the runner
      FAIL_ON_SKIP: "1"
    outputs:
      publish: ${{ steps.source.outcome == 'success' }}
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
          cache: pip
          cache-dependency-path: constraints.txt
      - name: Install R and Firefox, for the tests
        run: |
          packages=(r-cran-bbmle r-cran-emdbook r-cran-lme4 r-cran-rjags
            r-cran-clubsandwich r-cran-glmmtmb r-cran-jsonlite r-cran-mass r-cran-nlme)
          if ! command -v firefox; then
            sudo add-apt-repository -y ppa:mozillateam/ppa # Ubuntu's own is only a snap
            packages+=(firefox-esr)
          fi
          sudo apt-get update -qq
          sudo apt-get install -y -qq "${packages[@]}"
      - name: Move to the newest libraries
        if: github.event_name == 'schedule'
        run: |
          make pins
          git diff constraints.txt
      - run: make lint
      - run: make test
      - run: make test-further
      - id: pages
        if: github.ref == 'refs/heads/main' && github.event_name != 'schedule'
        uses: actions/configure-pages@v6
        continue-on-error: true
      # That step also succeeds if the source is a branch, to which this workflow cannot deploy.
      - id: source
        name: Check that the Pages source is GitHub Actions
        if: steps.pages.outcome == 'success'
        env:
          GH_TOKEN: ${{ github.token }}
        run: test "$(gh api "repos/$GITHUB_REPOSITORY/pages" --jq .build_type)" = workflow
        continue-on-error: true
      - name: Say how to publish
        if: steps.pages.outcome == 'failure' || steps.source.outcome == 'failure'
        env:
          ADVICE: >-
            The book was not published. In this repository's Settings, open Pages, switch the Source
            from a branch to GitHub Actions, and run this workflow again.
        run: |
          echo "::warning::$ADVICE"
          echo "$ADVICE" >> "$GITHUB_STEP_SUMMARY"
      - run: make clean pdf
        env:
          BOOK_HOME: ${{ steps.pages.outputs.base_url && format('{0} {1}', github.repository, steps.pages.outputs.base_url) }}
      - uses: actions/upload-pages-artifact@v5
        with:
          path: _build/html
      - uses: actions/upload-artifact@v7
        with:
          name: notebooks
          path: _build/html/notebooks.zip

  deploy:
    if: needs.build.outputs.publish == 'true'
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deployment.outputs.page_url }}
    steps:
      - id: deployment
        uses: actions/deploy-pages@v5

  # Colab opens notebooks only from a repository, so they get a branch of their own.
  notebooks:
    if: needs.build.outputs.publish == 'true'
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
          sparse-checkout: .github
      - uses: actions/download-artifact@v8
        with:
          name: notebooks
      - name: Update the notebooks branch
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          unzip -q notebooks.zip -d "$RUNNER_TEMP/notebooks"
          gh auth setup-git
          .github/publish-notebooks "$RUNNER_TEMP/notebooks" \
            "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY.git" "$GITHUB_SHA"
