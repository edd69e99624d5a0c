//! The routine that is measured is the one that was meant, and simulation does not distort it.
