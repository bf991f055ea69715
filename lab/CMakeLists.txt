plait_layer(lab USES protocol PUBLIC Threads::Threads)
