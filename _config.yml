title: The Shape of Uncertainty
author: The ecolik authors
only_build_toc_files: true
exclude_patterns: [".*", "build", "docs", "src", "tests", "book/_*", "*.md"]

execute:
  execute_notebooks: inline # prose can then use the values in a running kernel
  raise_on_error: true
  eval_regex: ".+"
  timeout: 300
  run_in_temp: true

parse:
  myst_enable_extensions: [colon_fence, dollarmath, deflist]

html:
  use_multitoc_numbering: true

latex:
  use_jupyterbook_latex: false

sphinx:
  local_extensions:
    bookbuild: book/_ext
  config:
    # Jupyter Book's own list, less the extensions whose scripts no page needs.
    extensions:
      - myst_nb
      - jupyter_book
      - sphinx_comments
      - sphinx_copybutton
      - sphinx_design
      - sphinx_external_toc
      - sphinx_book_theme
      - sphinxcontrib.katex
      - sphinx.ext.autodoc
      - sphinx.ext.napoleon
      - bookbuild
    language: en
    myst_heading_anchors: 3
    nb_code_prompt_show: Show the code
    nb_code_prompt_hide: Hide the code
    numfig_format: { figure: Figure %s }
    autodoc_typehints: none
    autodoc_member_order: bysource
    napoleon_use_ivar: true
    napoleon_attr_annotations: false
    templates_path: [book/_templates]
    html_static_path: [book/_static, book/_vendor]
    html_css_files: [book.css]
    html_js_files: [[book.js, { defer: defer }]]
    html_context: { default_mode: auto }
    html_favicon: book/_static/favicon.svg
    html_use_index: false
    html_domain_indices: false
    html_show_copyright: false
    katex_css_path: katex/katex.min.css
    html_theme_options:
      navbar_persistent: [] # a second search bar, which also disables the phone menu
      search_bar_text: Search this book
      home_page_in_toc: true
      use_fullscreen_button: false
      back_to_top_button: false # it would cover an explorer's readouts
      footer_content_items: [extra-footer.html]
      pygments_light_style: github-light-high-contrast
      pygments_dark_style: github-dark-high-contrast
