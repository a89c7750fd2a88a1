from support.manual import run_examples


def test_the_page_on_sequences():
    run_examples("sequences.md")
