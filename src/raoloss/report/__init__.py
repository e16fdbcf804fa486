"""Figures, the HTML report, and the sentences in which every output states an audit."""
