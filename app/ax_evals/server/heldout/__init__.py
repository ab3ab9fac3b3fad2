"""Who sees what. The rules are policies in sql/schema, and no other package adds to them."""
