add_executable(sim arena.c main.c model.c plan.c run.c setup.c tables.c)
target_link_libraries(sim PRIVATE uroce_engine uroce_simulated)
add_test(NAME sim COMMAND sim --seeds 2000)
set_tests_properties(sim PROPERTIES LABELS unit TIMEOUT 300)
