"""The web pages and JSON API over run records. It is private: `rushlight dashboard` starts it."""
