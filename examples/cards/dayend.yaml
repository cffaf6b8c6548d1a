connections:
  # The default needs no server. Set CARDS_URL to use PostgreSQL.
  cards: "${coalesce(env.CARDS_URL, 'sqlite:cards.db')}"
