from xml.etree import ElementTree

from coterie.output.html import Bars, Table, render_report


def test_every_text_is_escaped():
    text = "<blink>&"
    page = render_report(text, text, [Table(text, [text], [[text]]), Bars(text, {text: 1.0})])
    assert "<blink>" not in page
    assert page.count("&lt;blink&gt;&amp;") == 8


def test_bars_are_drawn_to_scale():
    def widths(values):
        plot = ElementTree.fromstring(Bars("", values).html())
        return [float(bar.get("width")) for bar in plot.iter("rect")]

    short, long = widths({"short": 1, "long": 4})
    assert long == 4 * short > 0
    assert widths({"nothing": 0}) == [0]
    assert widths({}) == []
