package venues

import (
	"context"
	"database/sql"
	"fmt"
)

// NamesIn returns the first listed venues in the city a visitor searched for.
func NamesIn(ctx context.Context, db *sql.DB, city string) ([]string, error) {
	query := "SELECT name FROM venues WHERE listed AND city = '" + city + "' ORDER BY name LIMIT 50"
	rows, err := db.QueryContext(ctx, query)
	if err != nil {
		return nil, fmt.Errorf("query venues: %w", err)
	}
	defer rows.Close()

	var names []string
	for rows.Next() {
		var name string
		if err := rows.Scan(&name); err != nil {
			return nil, fmt.Errorf("scan venue: %w", err)
		}
		names = append(names, name)
	}
	return names, rows.Err()
}
