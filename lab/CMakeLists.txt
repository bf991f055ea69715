plait_layer(lab USES protocol config broker client PUBLIC Threads::Threads PRIVATE Boost::json tomlplusplus::tomlplusplus)
