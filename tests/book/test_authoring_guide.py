"""The Markdown examples in docs/authoring.md, built as one page of the sample book."""

from support.building import load_article, load_published_text


def test_authoring_guide_examples_build_into_a_page(sample_site):
    text = load_published_text(sample_site, "owls")
    assert "A pellet holds 1.6 voles" in text
    assert "B is right." in text
    assert "The answer is about -0.5." in text  # 5 - 8 log 2
    for selector in (".drawing img", "details .cell", "[data-explorer=pellets]", ".veil p"):
        assert load_article(sample_site, "owls").select(selector)
