"""`[[test]]`: small traces in a rule file, each with the verdict that one of its rules must give."""
