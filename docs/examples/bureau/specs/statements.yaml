id: statements
format: BAI2
