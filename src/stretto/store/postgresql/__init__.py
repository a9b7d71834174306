"""The store on PostgreSQL. Nothing else imports psycopg."""
