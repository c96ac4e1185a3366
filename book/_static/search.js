// Full-text search: lists the sections that match every query term, by prefix or by stem.
// bookbuild/search.py writes the scripts that fill searchPages. Sphinx's language_data.js defines
// Stemmer and stopwords, and book.js defines WORD_PATTERN and highlightWords.
(() => {
  // The length of an excerpt on each side of the start of its first match.
  const EXCERPT_CHARS_BEFORE = 90;
  const EXCERPT_CHARS_AFTER = 170;
  // Shorter terms must match exactly, because as prefixes they would match too many words.
  const MIN_PREFIX_LENGTH = 3;
  // The score for each term in the heading, and for each term in the best passage. Each body
  // passage with a match adds 1.
  const HEADING_WEIGHT = 10;
  const BEST_PASSAGE_WEIGHT = 3;

  const stemmer = new Stemmer();
  const tokenizeText = (text) => text.toLowerCase().match(WORD_PATTERN) ?? [];
  const query = new URLSearchParams(location.search).get("q") ?? "";
  const queryWords = tokenizeText(query);
  const nonStopwords = queryWords.filter((word) => !stopwords.includes(word));
  const terms = nonStopwords.length ? nonStopwords : queryWords;

  function matchesTerm(term, word) {
    if (term.length < MIN_PREFIX_LENGTH || word[0] !== term[0]) return word === term;
    return word.startsWith(term) || stemmer.stemWord(word) === stemmer.stemWord(term);
  }

  // Returns the passage with its words that match a term, and the terms that they match.
  function matchPassage([id, text]) {
    const matchedWords = tokenizeText(text).filter((word) =>
      terms.some((term) => matchesTerm(term, word)),
    );
    const matchedTerms = terms.filter((term) =>
      matchedWords.some((word) => matchesTerm(term, word)),
    );
    return { id, text, matchedWords, matchedTerms };
  }

  // Returns a search result, or [] (which flatMap drops) unless `section` matches every term.
  function scoreSection(page, section) {
    const passages = section.map(matchPassage);
    const hasTerm = (term) => passages.some(({ matchedTerms }) => matchedTerms.includes(term));
    if (!terms.every(hasTerm)) return [];
    const [heading, ...bodyPassages] = passages;
    const matchingPassages = bodyPassages.filter(({ matchedTerms }) => matchedTerms.length);
    matchingPassages.sort((a, b) => b.matchedTerms.length - a.matchedTerms.length);
    const bestPassage = matchingPassages[0] ?? heading;
    const excerptPassage = matchingPassages[0] ?? bodyPassages[0] ?? heading;
    const score =
      HEADING_WEIGHT * heading.matchedTerms.length +
      BEST_PASSAGE_WEIGHT * bestPassage.matchedTerms.length +
      matchingPassages.length;
    return { page, heading, bestPassage, excerptPassage, score };
  }

  // Returns the text around the first match, truncated at spaces.
  function makeExcerpt({ text, matchedWords }) {
    const firstMatch = [...text.matchAll(WORD_PATTERN)].find(([word]) =>
      matchedWords.includes(word.toLowerCase()),
    );
    const matchIndex = firstMatch?.index ?? 0;
    const minIndex = matchIndex - EXCERPT_CHARS_BEFORE;
    const startIndex = minIndex > 0 ? text.lastIndexOf(" ", minIndex) + 1 : 0;
    const endIndex = text.indexOf(" ", matchIndex + EXCERPT_CHARS_AFTER);
    const prefix = startIndex ? "… " : "";
    if (endIndex < 0) return prefix + text.slice(startIndex);
    return `${prefix}${text.slice(startIndex, endIndex)} …`;
  }

  function renderResult({ page, heading, bestPassage, excerptPassage }) {
    const [, pageTitle] = page.sections[0][0];
    const uniqueWords = [...new Set(bestPassage.matchedWords)];
    const highlightQuery = new URLSearchParams({ mark: uniqueWords.join(" ") });
    const link = document.createElement("a");
    link.href = `${page.url}?${highlightQuery}#${bestPassage.id}`;
    link.textContent = heading.text === pageTitle ? pageTitle : `${pageTitle} › ${heading.text}`;

    const excerpt = document.createElement("p");
    excerpt.className = "context";
    excerpt.textContent = makeExcerpt(excerptPassage);
    highlightWords(excerpt, excerptPassage.matchedWords);

    const listItem = document.createElement("li");
    listItem.append(link, excerpt);
    return listItem;
  }

  const searchInput = document.querySelector(".bd-search-container input");
  searchInput.value = query;
  if (!terms.length) {
    searchInput.focus();
    return;
  }
  const results = searchPages.flatMap((page) =>
    page.sections.flatMap((section) => scoreSection(page, section)),
  );
  results.sort((a, b) => b.score - a.score);
  document.querySelector("ul.search").append(...results.map(renderResult));
  document.querySelector(".search-summary").textContent =
    `${results.length || "No"} ${results.length === 1 ? "section matches" : "sections match"}.`;
})();
