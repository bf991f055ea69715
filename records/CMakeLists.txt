plait_layer(records USES protocol PUBLIC Boost::json PRIVATE ${CSV_LIBRARY} simdjson::simdjson)
