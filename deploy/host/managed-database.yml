# Uses the database at AX_DATABASE_URL in place of the bundled one. See docs/deployment.md.
services:
  app:
    environment:
      AX_DATABASE_URL: ${AX_DATABASE_URL:?set it in .env}
    depends_on: !reset {}
    volumes:
      - ./database-ca:/etc/ax-evals/database-ca:ro

  postgres:
    profiles: [unused]
