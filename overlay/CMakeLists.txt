plait_layer(overlay USES protocol PRIVATE PkgConfig::isal PkgConfig::zstd)
plait_unity_groups(plait_overlay *.cpp transport/*.cpp)
