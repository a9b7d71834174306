package com.example.booking;

import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import javax.sql.DataSource;

public final class SeatRepository {
    private static final String COUNT_OPEN =
            "SELECT COUNT(*) FROM seats WHERE event_id = ? AND booking_id IS NULL";
    private final DataSource dataSource;

    public SeatRepository(DataSource dataSource) {
        this.dataSource = dataSource;
    }

    public int openSeats(long eventId) throws SQLException {
        try (Connection connection = dataSource.getConnection();
                PreparedStatement statement = connection.prepareStatement(COUNT_OPEN)) {
            statement.setLong(1, eventId);
            try (ResultSet result = statement.executeQuery()) {
                return result.next() ? result.getInt(1) : 0;
            }
        }
    }
}
