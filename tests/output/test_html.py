from coterie.output.html import Table, render_report


def test_every_text_is_escaped():
    text = "<blink>&"
    page = render_report(text, text, [Table(text, [text], [[text]])])
    assert "<blink>" not in page
    assert page.count("&lt;blink&gt;&amp;") == 6
