# yaml-language-server: $schema=.dayend-schemas/project.json
connections:
  # For a real database, write "${env.SHOP_URL}", and set that to postgres://... or mysql://...
  shop: sqlite:shop.db
