plait_layer(config USES protocol overlay qos query_layer PRIVATE tomlplusplus::tomlplusplus Boost::json ${CSV_LIBRARY})
