//! SVG, JUnit XML and escaping for weir's reports.
