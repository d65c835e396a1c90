//! Decides whether a rule covers a call, and which rule Always Allow would make.
