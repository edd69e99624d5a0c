//! Python and JavaScript, by function and line.
